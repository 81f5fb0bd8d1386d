# A regression given on the command line: set model.data and model.formula.
name: formula
data: null
formula: null
family: normal
link: null
