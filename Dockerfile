FROM python:3.11-slim-bookworm AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/tsworkers VIRTUAL_ENV=/opt/tsworkers UV_PYTHON_DOWNLOADS=never
WORKDIR /src
COPY . .
RUN uv sync --locked --no-dev --no-editable --extra s3
# Packages with your plugins: pip requirements, or folders of the build context.
ARG EXTENSIONS=""
RUN [ -z "$EXTENSIONS" ] || uv pip install $EXTENSIONS

FROM python:3.11-slim-bookworm
# Node.js evaluates CWL's JavaScript. tini reaps what payloads leave behind.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends nodejs tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /tmp tsworkers
COPY --from=build /opt/tsworkers /opt/tsworkers
ENV PATH=/opt/tsworkers/bin:$PATH
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["tini", "--"]
CMD ["tsworkers", "--help"]
