_target_: hill_climber.HillClimber
spread: 0.5
