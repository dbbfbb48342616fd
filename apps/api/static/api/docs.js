SwaggerUIBundle({
  url: "/api/schema",
  dom_id: "#swagger-ui",
  deepLinking: true,
  docExpansion: "none",
  defaultModelsExpandDepth: -1, // each call shows its own; resolving them all takes seconds
  validatorUrl: null, // the default would send the document's address to another host
});
