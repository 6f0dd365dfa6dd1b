FROM python:3.11.13-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/gatekeeper \
 && /opt/gatekeeper/bin/pip install --no-cache-dir --constraint constraints.txt '.[kafka,postgres]'

FROM python:3.11.13-slim-bookworm
COPY --from=build /opt/gatekeeper /opt/gatekeeper
# A new volume takes the owner and mode of the directory that it is mounted on.
RUN useradd --uid 10001 --no-create-home gatekeeper \
 && install -d -o gatekeeper -m 700 /var/lib/gatekeeper \
 && install -d -o gatekeeper -m 755 /run/tokens
ENV PATH=/opt/gatekeeper/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /etc/gatekeeper
EXPOSE 8470
ENTRYPOINT ["gatekeeper"]
CMD ["serve", "--listen", "0.0.0.0:8470"]
