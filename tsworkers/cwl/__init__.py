"""cwltool as a library. Nothing else imports it."""
