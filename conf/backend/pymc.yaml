pymc:
  sampler: nutpie  # or pymc, for its own NUTS
