# From the repository's root: docker build --file deploy/Dockerfile --tag summbot .

FROM mambaorg/micromamba:2 AS build
USER root
WORKDIR /src
COPY requirements.lock ./
# pip's own torch brings gigabytes of CUDA, and does not import without them. conda-forge builds one for the CPU.
RUN micromamba create --yes --quiet --prefix /opt/summbot --channel conda-forge \
    python=3.11 pip "pytorch=$(sed -n 's/^torch==//p' requirements.lock)=cpu_generic*"
COPY pyproject.toml README.md ./
COPY summbot summbot
RUN /opt/summbot/bin/python -m pip install --quiet --no-cache-dir --constraint requirements.lock '.[workers]' \
    && /opt/summbot/bin/python -c "import torch; assert not torch.version.cuda, 'pip replaced the CPU build'"

FROM debian:12-slim
RUN useradd --uid 10001 --user-group --home-dir /data summbot && install -d -o summbot -g summbot -m 700 /data
COPY --from=build /opt/summbot /opt/summbot
# The config, the data folder and the models all default to places under the home folder.
ENV PATH=/opt/summbot/bin:$PATH HOME=/data SUMMBOT_MONITOR__LISTEN=127.0.0.1:9464
USER 10001
WORKDIR /data
VOLUME /data
# The first start downloads and converts the models.
HEALTHCHECK --start-period=15m CMD python -c "import http.client, os; \
bot = http.client.HTTPConnection('127.0.0.1', int(os.environ['SUMMBOT_MONITOR__LISTEN'].split(':')[-1])); \
bot.request('GET', '/health'); \
exit(bot.getresponse().status != 200)"
ENTRYPOINT ["summbot"]
CMD ["run"]
