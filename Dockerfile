FROM python:3.11.13-slim-bookworm

# XGBoost and NetworKit need OpenMP; torch.compile needs a C++ compiler.
RUN apt-get update && apt-get install -y --no-install-recommends g++ libgomp1 && rm -rf /var/lib/apt/lists/*

COPY . /opt/tapelab
RUN pip install --no-cache-dir --constraint /opt/tapelab/constraints.txt '/opt/tapelab[cluster]'

RUN useradd --create-home --uid 1000 tapelab && install --directory --owner tapelab /store
USER tapelab
WORKDIR /home/tapelab
ENV TAPELAB_HOME=/store \
    NUMBA_CACHE_DIR=/home/tapelab/numba \
    PREFECT_SERVER_UI_STATIC_DIRECTORY=/home/tapelab/ui
ENTRYPOINT []
CMD ["tapelab", "--help"]
