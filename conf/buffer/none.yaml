# For learners that use each step as it comes.
defaults: [/schema/buffer/none@_here_]
