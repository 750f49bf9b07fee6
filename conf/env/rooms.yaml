# Eight questions about four rooms.
defaults: [/schema/env/rooms@_here_]
