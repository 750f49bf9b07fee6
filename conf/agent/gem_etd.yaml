# Emphatic TD(0) with an emphasis learned by gradient emphasis learning.
defaults: [/schema/agent/gem_etd@_here_]
