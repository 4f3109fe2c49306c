"""Settings of the API, Flower, logs and metrics."""

from typing import Literal

from pydantic import Field, SecretStr

from tsworkers.model.hints import Strict


class Service(Strict):
    log_format: Literal["text", "json"] = "text"
    flower_user: str = Field("operator", pattern=r"^[\w.@-]+$")
    flower_password: SecretStr | None = Field(
        None, description="Required by `flower`, except in local mode, which makes one up."
    )
    jobs_database_url: SecretStr | None = Field(
        None, description="The job workers' `database_url`. `db upgrade` sets up its role."
    )
