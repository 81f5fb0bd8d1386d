# No spec: only programs written by hand are compared. `data` is a table or a Stan JSON file.
name: none
data: null
