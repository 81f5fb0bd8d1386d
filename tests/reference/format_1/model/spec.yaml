name: coin
parameters:
  p: beta(1, 1)
likelihood:
  r: binomial(4, p)
data: used_columns.parquet
note: ''
