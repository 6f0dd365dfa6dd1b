# By model, then by key. A model inherits the meanings of those that it extends.

Settings:
  database: "`sqlite:///FILE`, or `postgresql://USER:PASSWORD@HOST:PORT/NAME` for several nodes. Write an `@` in the user or password as `%40`."
  signing_key: Signs the log. A node makes it if it is missing, with `gatekeeper.key.pub` beside it.
  listen: "`HOST:PORT` of the HTTP API and the console."
  policies: A file or a directory, or a list of them. A directory is searched to any depth for `.yaml` and `.yml`, less hidden entries and cases.
  people: By name. A person's token has the same name.
  rotas: Who is on call, by the rota's name.
  fallback: People, groups or rotas who are told, and may approve, where a policy names nobody. They are also alerted when nobody else can be reached.
  timezone: For the times that people read, unless they have their own.
  url: Where people reach this gate, for the links in notices, such as `https://gate.example.com`. Left out, it is `http://` and `listen`.
  slack: The Slack app that sends notices.
  email: The mail server that sends notices and sign-in links.
  pagerduty: For rotas that follow PagerDuty.
  oidc: The OpenID Connect provider for the console. It needs the `oidc` extra.
  destinations: What the gate performs itself, by name. `caller` is built in.
  reviewers: The reviewers that the gate calls, by name. One that only calls in needs no entry.
  webhooks: Where signed decisions and findings go, by name.
  notifiers: Channels of your own, by name.
  sources: What the monitor believes of a token's events, by the token's name.
  formats: Field mappings, for events in a team's own format. The first that matches a record is used.
  kafka: Brokers and topics, for `gatekeeper worker`.
  canary: Proves on the live gate that a reviewer's timeout releases nothing.
  checkpoints: Where signed checkpoints are kept, outside the database.
  retention: How long arguments and free text are kept.
  limits: How much one token's name may ask of the gate.

PersonSettings:
  slack: Their Slack member ID.
  email: For notices, and to sign in.
  notifiers: Their address at each notifier of your own, by its name.
  groups: Groups that a policy can name. People, groups and rotas share one set of names.
  timezone: An IANA name. Left out, it is the gate's.
  channels: Which of `slack`, `email` and their notifiers get notices. Left out, all that they have do.
  roles: Their roles where no token says, which is in Slack and when signed in by email or OpenID Connect.

Rota:
  people: They take turns, in this order. A rota needs this, `timezone` and `start`, or else `pagerduty`.
  timezone: The clock that its times are on.
  start: When the first person's shift begins, year first, as in `2026-01-05 09:00`.
  shift: At least `1h`. It is counted on the wall, so a 09:00 handover stays at 09:00 when the clocks change.
  overrides: Stand-ins. Where two overlap, the last one wins.
  pagerduty: The ID of a PagerDuty escalation policy to follow, in place of every other key.
Override:
  person: Who stands in.
  start: From when.
  end: Until when.

SlackApp:
  bot_token: It starts with `xoxb-`.
  api_url: The Web API. GovSlack's is `https://slack-gov.com/api/`.
SlackSettings:
  app_token: For Socket Mode, which needs no public address. It starts with `xapp-`.
  signing_secret: For signed HTTP. Give exactly one of this and `app_token`.
  channels: A channel's ID to post to in place of direct messages, by the person, group or rota that a policy names.

MailServer:
  host: The mail server. Its certificate must name this.
  port: Left out, it is 587, 465 or 25, by `security`.
  sender: The address that emails come from.
  security: Left out, it is `starttls`, or `tls` on port 465. `none` sends everything in the clear, the password too.
  ca: A PEM file of authorities to trust in place of the system's. Verification cannot be turned off.
  username: For PLAIN, LOGIN or CRAM-MD5. OAuth is not supported.
  password: Goes with `username`.
  timeout: For the whole of one email.
EmailSettings:
  timeout: For the whole of one email, from `1s` to `18s`.

PagerDutySettings:
  token: A REST API key.
  api_url: "`https://api.eu.pagerduty.com` for the EU region."

OidcSettings:
  issuer: The provider's address, without `/.well-known/`. It must be https, but on loopback.
  client_id: What the provider gave the application.
  client_secret: What the provider gave the application.
  assume_verified: Take an address when the provider leaves `email_verified` out. Set it only if users cannot choose their own address.

DestinationSettings:
  type: Which kind of destination it is.
  timeout: For one whole attempt, or one look-up.
  concurrency: Attempts at once from each node, from 1 to 1,024.
KeyedSettings:
  dedupes_for: How long it honours the gate's key. Without this, an attempt that may have gone through is never retried.
  read_back: How to look an effect up, to settle a doubt.
ReadBackSettings:
  delay: The longest that the destination can take, from getting a request to showing it in a look-up. Too short a delay can pay twice.
  keeps_for: How long a look-up goes on finding an effect. Left out, it is `dedupes_for`, or else `1d`.
HttpSettings:
  url: An `http` or `https` URL, with no user or password. It is not a template.
  headers: Not templates. The gate sets `Idempotency-Key` and those that describe the body.
  method: Of each attempt.
  path: A template that is added to the path of `url`, such as `/{args.order}/refunds`.
  body: A template, as a mapping, a list or one placeholder. Left out, it is all the arguments, or none for `DELETE`.
  encoding: A form is nested as `metadata[order]` and `items[0][price]`, and needs a `body`.
HttpReadBack:
  path: A template that is added to the path of `url`.
  query: Parameters, whose templates may hold only `{key}` and `{id}`. This or `path` must hold `{key}`.
  items_at: For a search, where the answer has its list. `.` means that the answer is the list.
  key_at: Where an item has the gate's key, such as `metadata.gate_key`.
  found_if: "What the item must also say, by place: `{status: succeeded}`."
  not_found_if: "What the answer must say to mean \"not found\": `{error.code: no_such_transfer}`."
SmtpDestinationSettings:
  sender_name: Who it is from. It is not a template.
  to: Addresses, and arguments that hold one address or a list. With `cc` and `bcc`, 100 in all.
  cc: As `to`.
  bcc: As `to`.
  subject: A template of one line, of up to 900 characters.
  body: A template of plain text.
  in_reply_to: The `Message-ID` that it answers, so that it joins the thread.
SlackDestinationSettings:
  bot_token: Of a second app, with the scope `chat:write`, invited to the channel.
  channel: A channel's ID. It is not a template, so give each channel a destination.
  text: A template of plain text, of up to about 11,000 ASCII characters. A longer one fails, and is never cut.
  thread: The `ts` of the message to reply under.
KafkaDestinationSettings:
  topic: It is not a template.
  key: A template of the record's key, which chooses its partition.
  value: A template, written as JSON with exact numbers, and compressed with gzip.

PluginSettings:
  use: "`module:attribute`, installed or beside the configuration. Each node calls it once as it starts, with `options` as keywords."
  options: Texts by name. Put credentials here, as `${NAME}`.
NotifierSettings:
  timeout: For one call, up to `15s`.

EndpointSettings:
  url: An `http` or `https` URL.
  secret: "`whsec_` and 24 to 64 bytes in base64. With several, each signs every post."
  timeout: For one whole call, up to `1m`.
WebhookSettings:
  feeds: What it is sent.
ReviewerSettings:
  url: It must be `https`, but on loopback, since whoever answers can give `PASS`.

TokenSource:
  trust: The events of those types that the monitor counts from this source. They never release an effect. With `agents`, a log shipper's events may freeze the agent that they name.
  silent_after: The source is found `silent` after this long with no event.
Source:
  agents: The agents that a `requested` event on this topic may speak as.
  reviewer: The reviewer whose verdicts on held effects this topic carries. A topic cannot have `agents` too.

FieldMapping:
  name: What reports call this format.
  match: The value, or list of values, that each path must have; `"*"` is any. Without it, a record matches if it has the paths for `time` and `type`.
  fields: "The path to each native field, or to one argument, as in `args.amount: total`. A path goes through objects, lists (`items.0`) and JSON held as text."
  constants: Fields that are the same in every record.
  types: Your words for types, in any case, and the native ones for them.
  outcomes: The same, for outcomes.
  ignore: Fields to leave out. Any other keeps its name, so list a `version` or `key` that means something else.
  time_format: The layout of the time, in `strptime`'s codes.

Cluster:
  brokers: Each is `HOST:PORT`.
  tls: "`true` verifies brokers against the system's authorities. Host names are always verified."
  sasl: How to sign in to the brokers.
KafkaSettings:
  group: The consumer group that all workers of one gate share.
  topics: The topics to read, by name. None may be a topic that the worker writes.
  decisions: The topic for decisions on effects.
  findings: The topic for findings.
  dead_letters: The topic for records that could not be used.
  session_timeout: How long the partitions of a dead worker wait for another. Brokers allow 6s to 30m by default.
TlsSettings:
  ca: A PEM file of authorities to trust in place of the system's.
  certificate: A client certificate, in PEM.
  key: Its key, in PEM.
  key_password: If the key is encrypted.
SaslSettings:
  mechanism: As the brokers ask.
  username: Who the gate is to the brokers.
  password: Goes with `username`.

CanarySettings:
  every: From `5s` to `24h`.
CheckpointSettings:
  file: A file that gains a line for each. Give each node its own.
  webhook: An endpoint that is posted each.
  every: How often one is sent, if the log has grown.
RetentionSettings:
  erase_after: At least `1d`, as erasure cannot be undone.
Quotas:
  pending_effects: For each agent.
  requests_per_second: For each token's name.
  names: Other limits, by name.
Quota:
  pending_effects: Left out, it is as for everyone.
  requests_per_second: Left out, it is as for everyone.

Policy:
  action: The name that agents ask for. `gatekeeper.canary` is taken.
  kind: What sort of act it is.
  identity: Paths that make two requests the same act.
  ignore: Arguments that a retry may reword.
  secret: Arguments that no person is shown.
  remember: How long an identity is kept. Left out, it is for ever.
  lookalike: Paths whose values make a different act suspiciously alike.
  summary: What people are shown, with paths in `{ }`. Left out, it is the action and its identity.
  destination: A configured destination, or `caller` for the agent's own process.
  hold: The window in which a person can stop it.
  notify: People, groups or rotas, in order of escalation. Left out, it is `approvers`, or else `fallback`.
  escalate_after: The time between steps of `notify`. Without it, all are told at once.
  unopened: With `hold`, the window does not end until someone has looked.
  reviewers: Token names that must each give `PASS`.
  approvals: How many distinct people must approve.
  approvers: Who may approve. Left out, it is `notify`, or else `fallback`.
  expire: How long it may stay `held` or `ready`.
  undo: How a rewind takes it back.
  recipient: The argument that says whom it reached, for the ledger. Left out, it is `args.to` or the like.
  rules: Every rule that matches applies, and rules only tighten.
  mode: With `observe`, the monitor freezes nothing and looks for no bypass.
  on_finding: "For a check, `freeze` its action or `quarantine` its agent: `{duplicate: freeze}`."
  budgets: Limits on amount, count, tokens and time.
  burst: What the monitor takes for a burst.
Read:
  action: A tool that changes nothing, which the MCP proxy and the hook let through.
  kind: A read takes no other key.
Rule:
  when: CEL over `args`, `agent` and `run`, with the string extensions.
  reason: Why, for people. Left out, it is the rule's text.
  deny: Reject the effect.
  hold: The longest hold wins.
  approvals: The most approvals win.
  reviewers: They add to the policy's.
  unopened: "`hold` wins."
Undo:
  action: An action with a policy of its own, and a `destination` that the gate performs.
  args: "Each is `id`, `key`, `run`, `agent`, a path into `args` or `result`, or a constant: `{text: duplicate}`, `{json: true}`. Left out, they are the effect's own."
  within: How long after the effect left a rewind may still ask for its undo. Left out, it is for ever.
Budget:
  per: Whose it is. A run is the agent's own word, so its budget only catches accidents.
  count: The most effects. Give one of `count`, `tokens`, `amount` and `time`.
  tokens: The most tokens.
  amount: "The most money, as one number or one for each currency: `{USD: 5000, EUR: 4000}`."
  time: The longest that a run may go on asking.
  of: Where a request has its amount.
  currency: Where it has its currency, if any.
  window: The sliding span that is summed. Only a run's budget may have none.
  over: With `freeze`, passing it also freezes the run, the agent or the action.
Burst:
  at_least: So many calls in a minute.
  factor: And so many times the agent's usual.

Cases:
  action: The action whose policy is tried.
  args: The usual request's arguments.
  cases: Each varies the usual request, and says what must happen to it.
Variation:
  args: Arguments to add to the usual ones. Each replaces the usual one of its name, whole.
  without: Usual arguments to leave out.
  agent: Who asks.
  run: In which run. Left out, it has one of its own.
Case:
  name: What it shows.
  earlier: Requests that came before.
  expect: An outcome alone, or with what else is compared.
Earlier:
  state: What became of it.
  ago: How long before.
Expect:
  outcome: What happens to the request.
  hold: Compared with the effect's terms, after every rule. A key that is left out is not compared.
  unopened: As `hold`.
  approvals: As `hold`.
  reviewers: As `hold`.
  notify: The people, groups and rotas, as the policy or `fallback` names them. `[]` if no person is involved.
  approvers: As `notify`.
  rules: All the rules that match, each by its `reason`, or else its `when`.
  unanswerable: All the rules that have no answer. It is compared even if left out.
  twin: Whether it resembles an earlier effect, and so needs a person. It is compared even if left out.
  summary: What people are shown.

Event:
  id: With its source, it identifies the event.
  time: RFC 3339, or time since 1970.
  type: What happened. A type that no check reads is kept as evidence.
  action: What was called, or what the subject is for.
  agent: Who did it.
  args: The call's arguments.
  digest: Of the arguments of the held effect that was reviewed.
  effect: The id of the gate's effect that it is about.
  error: Why a call failed.
  key: The idempotency key of a call.
  note: A few words for a timeline.
  outcome: "`PASS`, `FAIL`, `TIMEOUT` or `ERROR` for a review, and `ok` or `error` for a call."
  parent: The id of the event that caused it.
  reason: Why an effect is requested.
  repeat_of: The id of the effect that this repeats on purpose.
  result: What a call returned.
  retryable: Whether a failed call may be made again.
  run: The conversation or workflow that it is part of.
  scope: A tenant or sandbox. The same act in two scopes is no duplicate.
  source: As in CloudEvents.
  status: A call's HTTP status.
  subject: What was produced, reviewed or approved.
  text: A message, or a run's final output.
  tokens: How many were spent.
  version: Of the subject.
