"""The code that all batch backends share. Each batch system supplies only a `Scheduler`."""
