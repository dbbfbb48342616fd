site_name: Capacity Platform
site_dir: build/site
strict: true
use_directory_urls: false
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
theme:
  name: mkdocs
  highlightjs: false  # so that the site loads nothing from another host
  color_mode: auto
markdown_extensions:
  - toc: {permalink: true}
nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - How-to guides:
      - how-to/govern-model-calls.md
      - how-to/use-the-gateway.md
      - how-to/come-from-litellm.md
      - how-to/admit-from-python.md
      - how-to/call-over-http.md
      - how-to/cap-spend.md
      - how-to/cap-a-run.md
      - how-to/sell-prepaid-usage.md
      - how-to/count-your-own-units.md
      - how-to/report-on-spend.md
      - how-to/protect-a-chat.md
      - how-to/fail-over.md
      - how-to/run-a-plan.md
      - how-to/add-reviewers.md
      - how-to/run-work-later.md
      - how-to/restrict-risky-work.md
      - how-to/try-a-change.md
      - how-to/use-the-admin.md
      - how-to/automate-the-admin.md
      - how-to/change-the-configuration.md
      - how-to/give-access.md
      - how-to/get-alerts.md
      - how-to/receive-events.md
      - how-to/operate-a-resource.md
      - how-to/deploy.md
      - how-to/monitor.md
      - how-to/back-up-and-upgrade.md
      - how-to/keep-history.md
  - Explanation:
      - explanation/concepts.md
      - explanation/scheduling.md
      - explanation/overload.md
      - explanation/health.md
      - explanation/charges.md
      - explanation/guarantees.md
      - explanation/architecture.md
      - performance.md
  - Reference:
      - reference/configuration.md
      - reference/files.md
      - reference/upstreams.md
      - reference/workloads.md
      - reference/planner-api.md
      - reference/governance-api.md
      - reference/api-schemas.md
      - reference/gateway.md
      - reference/client.md
      - reference/reasons.md
      - reference/errors.md
      - reference/events.md
      - reference/attention-items.md
      - reference/commands.md
      - reference/environment.md
      - reference/metrics.md
      - reference/limits.md
      - reference/rules.md
      - reference/metering.md
