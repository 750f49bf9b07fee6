# Tree Backup(λ).
defaults: [/schema/agent/tree_backup@_here_]
