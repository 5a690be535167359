# The operator and the advisor. From the repository's root:
#   docker build -f operator/Dockerfile -t IMAGE .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv==0.13.15
# The root filesystem is read-only, and without bytecode the start takes twice the memory.
ENV UV_COMPILE_BYTECODE=1 UV_PROJECT_ENVIRONMENT=/opt/provingfleet UV_PYTHON_DOWNLOADS=never
WORKDIR /src
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-install-project
COPY README.md LICENSE ./
COPY helm helm
COPY operator operator
RUN uv sync --frozen --no-dev --no-editable

FROM python:3.11-slim
RUN python -m compileall -q -x 'test|lib2to3|site-packages' /usr/local/lib/python3.11 \
    && useradd --uid 65532 --no-create-home provingfleet
COPY --from=build /opt/provingfleet /opt/provingfleet
ENV PATH=/opt/provingfleet/bin:$PATH PYTHONUNBUFFERED=1
USER 65532:65532
ENTRYPOINT ["provingfleet"]
CMD ["run"]
