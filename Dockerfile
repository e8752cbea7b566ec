ARG NODE_IMAGE=node:22-bookworm-slim

FROM ${NODE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM ${NODE_IMAGE}
WORKDIR /app
COPY --from=build /app/package.json /app/LICENSE ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/bin bin
COPY --from=build /app/dist dist
# A number, so that the kubelet can check runAsNonRoot. The files belong to root, so the server cannot change them.
USER 65532:65532
EXPOSE 9443 8000
ENTRYPOINT ["node", "/app/bin/thyra.js"]
CMD ["--help"]
