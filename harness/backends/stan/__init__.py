"""Stan, through CmdStan."""
