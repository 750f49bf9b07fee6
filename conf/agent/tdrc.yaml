# TD with regularised corrections.
defaults: [/schema/agent/tdrc@_here_]
