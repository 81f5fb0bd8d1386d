# Every sampler is preconditioned by one Gaussian approximation. null lets the harness choose.
name: tuned
chains: 4
warmup: null
draws: null           # for each chain; null starts at 1,000 and goes on until the checks pass
thin: 1
target_accept: null
max_depth: null
