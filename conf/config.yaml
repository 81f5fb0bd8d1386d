defaults:
  - _self_
  - model: hmda_states
  - backend: all
  - sampler: tuned
  - sd_prior: null
  - sweep: null
  - launcher: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

task: fit             # fit, predict, calibrate, export, report or count_hmda
seed: 0
cores: null           # null: as many as this process may use
time_limit: 3600      # seconds of sampling for each backend; null for no limit
repeats: 1            # more than 1 times each backend again with other seeds, for the spread
sensitivity: true     # power-scale the priors, to find those that matter
loo: false            # PSIS-LOO, for comparing models in a sweep
contenders: {}        # programs written by hand, and stored runs

check:
  max_draws: 200000   # for each backend, over all chains
  max_rhat: 1.01
  min_ess: 400
  max_divergent: 0.001  # as a share of the draws
  min_contenders: 1   # set 2 in CI, so that a run that compares nothing fails
  baseline: false     # draw enough for a later comparison with this run to be decisive
  waive: []           # parameters that agreement may leave uncompared
  margin:
    mean: 0.1         # posterior sds
    sd: 0.1           # relative
    quantile: 0.2     # posterior sds
    correlation: 0.1

run: null             # the stored run for task=predict or task=export, or the run or sweep for task=report

predict:              # task=predict
  data: null          # the new rows
  groups: fitted      # fitted, new or none
  keep: []            # columns to copy beside the predictions
  keep_draws: false   # also write the draws
  draws: null         # null: 4,000, or fewer for a long table
  backend: null       # null: the first that converged
  response: null      # null: the first likelihood's
  sheet: null
  decimal: null
  effects: []         # these four are as under a model's `analysis`
  predictions: {}
  contrasts: {}
  curves: {}
  average: both       # means, rows or both

calibrate:            # task=calibrate
  simulations: 200
  false_alarm: 0.01   # the chance that right fits fail, over all quantities and backends
  max_lost: 0.05      # the share of simulations that may end with no ranks
  part: null          # -m 'calibrate.part=range(8)' shares the simulations among 8 jobs

hmda:                 # task=count_hmda
  files: null         # a loan-level file or a glob, plain or zipped
  by: state           # state, county or lender
  races: [black, white]
  definition: usual   # or study

hydra:
  callbacks:
    sweep:
      _target_: harness.cli.ledger.SweepStart
  output_subdir: null   # the harness writes .hydra itself, once the run is whole
  job:
    name: ppl-harness
    chdir: false
  run:
    dir: results/runs/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: results/runs/${now:%Y-%m-%d_%H-%M-%S_%f}
  help:
    header: ""
    footer: ""
    template: |
      ppl-harness fits one Bayesian model in Stan, NumPyro, PyMC and emcee, and says whether the
      posteriors agree and how fast each was.

        ppl-harness backend=stan                     one backend
        ppl-harness model=boston_full_6              all four, with a verdict
        ppl-harness --config-dir my_study model=mine your own my_study/model/mine.yaml
        ppl-harness -m model.prior.mean_scale=0.5,2  a sweep

      Exit status: 0 converged and agree, 1 bad input or a failure, 3 disagree, 4 inconclusive.

      == Choices (group=option) ==

      $APP_CONFIG_GROUPS
      == Settings (key=value; +key=value adds one) ==

      $CONFIG
