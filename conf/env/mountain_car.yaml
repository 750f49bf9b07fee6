# Rock a weak car out of a valley, as in Gymnasium's MountainCar. Compiled.
defaults: [/schema/env/mountain_car@_here_]
