# Walk along the edge of a cliff, as in Gymnasium's CliffWalking. Compiled.
defaults: [/schema/env/cliff@_here_]
