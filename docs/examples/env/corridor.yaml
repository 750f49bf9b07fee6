defaults: [gym, _self_]
id: corridor:Corridor-v0
kwargs: {length: 4}
