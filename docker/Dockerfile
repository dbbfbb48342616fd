# From the project's root: docker build --file docker/Dockerfile --tag capacity-platform .
# The image has no embedded servers, so it needs DATABASE_URL and REDIS_URL.
FROM python:3.13-slim AS build
RUN python -m venv /opt/capacity
WORKDIR /source
COPY requirements.lock .
RUN /opt/capacity/bin/pip install --no-cache-dir --require-hashes --requirement requirements.lock
COPY . .
RUN /opt/capacity/bin/pip install --no-cache-dir --no-deps .

FROM python:3.13-slim
RUN useradd --system --uid 10001 --create-home --home-dir /var/lib/capacity capacity
COPY --from=build /opt/capacity /opt/capacity
ENV PATH=/opt/capacity/bin:$PATH CAPACITY_DATA_DIR=/var/lib/capacity
USER 10001
WORKDIR /var/lib/capacity
VOLUME /var/lib/capacity
EXPOSE 8000
ENTRYPOINT ["capacity"]
CMD ["up", "--host", "0.0.0.0"]
