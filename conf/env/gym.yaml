# Any registered Gymnasium env: set env.id.
defaults: [/schema/env/gym@_here_]
