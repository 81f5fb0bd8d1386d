# The plain translation. null leaves each library's own default.
name: stock
chains: 4
warmup: null
draws: null           # for each chain; null starts at 1,000 and goes on until the checks pass
thin: 1
target_accept: null
max_depth: null
