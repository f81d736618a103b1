FROM python:3.14-slim AS build
RUN pip install --no-cache-dir uv==0.14.1
ENV UV_PROJECT_ENVIRONMENT=/opt/evenlight UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
WORKDIR /source
# The dependencies get a layer of their own, which a change to the source leaves as it is.
COPY pyproject.toml uv.lock ./
RUN uv sync --locked --no-dev --no-install-project
COPY README.md LICENSE ./
COPY migrations migrations
COPY service service
RUN uv sync --locked --no-dev --no-editable

FROM python:3.14-slim
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data evenlight \
    && install --directory --owner evenlight --group evenlight --mode 700 /data
COPY --from=build /opt/evenlight /opt/evenlight
ENV PATH=/opt/evenlight/bin:$PATH EVENLIGHT_DATA_DIR=/data
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=2m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
CMD ["evenlight", "serve", "--host", "0.0.0.0"]
