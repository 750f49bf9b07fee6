# Proximal GTD2(λ).
defaults: [/schema/agent/pgtd2@_here_]
