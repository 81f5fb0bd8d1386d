stan: {}
