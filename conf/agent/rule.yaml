# Your own linear prediction rule: set agent.rule=module:function.
defaults: [/schema/agent/rule@_here_]
