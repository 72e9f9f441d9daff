"""How much a store does, in SQLite's instructions. Unlike time, that is the same in every run."""


def work_of(store, action):
    ticks = []
    store.database._db.set_progress_handler(lambda: ticks.append(1), 10)
    action()
    return len(ticks)
