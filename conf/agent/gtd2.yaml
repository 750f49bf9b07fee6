# GTD2(λ).
defaults: [/schema/agent/gtd2@_here_]
