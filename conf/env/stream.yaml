# Logged data: set env.path, env.inputs and env.questions.
defaults: [/schema/env/stream@_here_]
