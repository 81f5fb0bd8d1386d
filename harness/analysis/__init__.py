def read_requests(problem): return None
def analyse(job, posterior): return {}
