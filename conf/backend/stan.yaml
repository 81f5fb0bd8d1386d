stan:
  engine: auto  # your own CmdStan if you have one, else stanli; or cmdstan, or stanli
