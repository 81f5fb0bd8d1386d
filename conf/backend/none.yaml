# No generated program: only the `contenders` are fitted.
{}
