# GTD(λ), also known as TDC.
defaults: [/schema/agent/gtd@_here_]
