"""Looking inside a trained recurrent network. Training never imports this."""
