# Eight pursuers surround thirty evaders, as in PettingZoo's pursuit v6.
defaults: [/schema/env/pursuit@_here_]
