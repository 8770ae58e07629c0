FROM python:3.15-slim AS build
COPY . /source
RUN python -m venv /opt/oddfellows && /opt/oddfellows/bin/pip install --no-cache-dir /source

FROM python:3.15-slim
COPY --from=build /opt/oddfellows /opt/oddfellows
# A new volume takes its owner and mode from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home oddfellows \
    && install --directory --owner oddfellows --mode 700 /member /cards
ENV PATH=/opt/oddfellows/bin:$PATH
USER 10001
WORKDIR /member
EXPOSE 7400
CMD ["oddfellows", "party", "serve", "."]
