# A scoring image: ONNX Runtime on CUDA, without torch. It scores on the CPU where there is no GPU.
FROM python:3.14-slim

WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY aes_triage aes_triage
COPY exported_models/sample exported_models/sample
# The cuda extra brings CUDA and cuDNN, and the NVIDIA Container Toolkit mounts the driver.
# pyproject.toml holds the versions.
# hadolint ignore=DL3013
RUN pip install --no-cache-dir ".[cuda]" \
    && useradd --uid 10001 --create-home scorer \
    && install -d -o scorer /data

ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001
WORKDIR /data
ENTRYPOINT ["aes-triage"]
CMD ["--help"]
