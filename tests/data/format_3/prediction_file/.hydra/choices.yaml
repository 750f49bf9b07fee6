agent: gtd
env: mdp
buffer: none
