# A scoring image: ONNX Runtime on CUDA, without torch. It scores on the CPU where there is no GPU.
FROM nvidia/cuda:13.0.2-cudnn-runtime-ubuntu24.04

RUN apt-get update \
    && apt-get install -y --no-install-recommends python3-venv=3.12.* \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY aes_triage aes_triage
COPY exported_models/sample exported_models/sample
RUN python3 -m venv /opt/aes-triage \
    && /opt/aes-triage/bin/pip install --no-cache-dir . \
    && useradd --uid 10001 --create-home scorer \
    && install -d -o scorer /data

ENV PATH=/opt/aes-triage/bin:$PATH
USER 10001
WORKDIR /data
ENTRYPOINT ["aes-triage"]
CMD ["--help"]
