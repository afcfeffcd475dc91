from hypothesis import settings

# Seeded, so that a failure repeats, and untimed, so that a busy machine causes none.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
