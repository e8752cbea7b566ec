ARG NODE_IMAGE=node:24.16.0-bookworm-slim
# This base has the C libraries and the system's certificate authorities, and no shell or package manager.
ARG BASE_IMAGE=gcr.io/distroless/cc-debian12

FROM ${NODE_IMAGE} AS build
WORKDIR /source
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && node scripts/image-files.js /app

FROM ${BASE_IMAGE}
COPY --from=build /usr/local/bin/node /usr/local/bin/node
COPY --from=build /app /app
WORKDIR /app
# A number, so that the kubelet can check runAsNonRoot. The files belong to root, so the server cannot change them.
USER 65532:65532
EXPOSE 9443 8000
# Left alone, Node would keep its heap to half of the container's memory limit, and trust only its built-in authorities.
ENTRYPOINT ["/usr/local/bin/node", "--max-old-space-size-percentage=75", "--use-system-ca", "/app/bin/thyra.js"]
CMD ["--help"]
