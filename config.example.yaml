# Every setting, with its default. Each can also come from the environment, which wins:
# triggers.min_unread is SUMMBOT_TRIGGERS__MIN_UNREAD. Durations read 45s, 30m, 2h, 1h30m, 30d or 2w.

data_dir: ~/.local/share/summbot  # History, cached summaries and Matrix keys. One bot per folder.
retention: 30d                    # Older messages are erased.
timezone: UTC                     # For people whose own zone is unknown.
delivery: dm                      # Where a card goes on a return: dm, room, or ephemeral (Slack).
commands_per_minute: 30           # For each person.
log_format: text                  # Or json, one object a line.

monitor:
  enabled: true           # Serves /health and /metrics. See docs/operation.md.
  listen: 127.0.0.1:9464  # They take no password, so keep this private.

model:
  name: flan-t5  # A preset (flan-t5, pegasus), a Hugging Face id or a folder.
  threads: 0     # 0 uses every core.
  device: cpu    # Or cuda, to write on an NVIDIA GPU.
  timeout: 60s   # After this long on one batch, cards keep their quotes and say so.
  workers: 4     # With a broker: how many workers to keep busy.
#   broker: redis://127.0.0.1:6379/0  # Leaves the writing to `summbot worker`. See docs/workers.md.

# A larger model on an OpenAI-compatible server, which is then sent the messages. See docs/endpoint.md.
# endpoint:
#   url: http://127.0.0.1:11434/v1
#   model: ...    # As the server names it.
#   key: ...      # If the server wants one.
#   timeout: 40s  # For one topic. It must be less than model.timeout.

# A person who comes back gets a card only when every rule passes.
triggers:
  min_unread: 20   # Messages from other people that they missed.
  min_away: 2h     # Whoever was active in the room more recently is engaged, and gets nothing.
  min_speakers: 2  # Different people among those messages.
  # min_words: 40  # Their total length. Unset: twice min_unread.
  # cooldown: 2h   # Between two unrequested cards to one person. Unset: min_away.
  daily_cap: 6     # Unrequested cards to one person in 24 hours.

# Overrides, by room name or id.
# rooms:
#   incidents:
#     delivery: ephemeral
#     triggers:
#       min_unread: 5
#   "!abcdef:example.org":
#     triggers:
#       daily_cap: 0

# Fill in Slack, Matrix or both.
# slack:
#   bot_token: xoxb-...
#   app_token: xapp-...           # For Socket Mode.
#   signing_secret: ...           # For HTTP mode, when there is no app_token.
#   listen: 127.0.0.1:3000        # Where HTTP mode listens.
#   api_url: https://slack.com/api/
#   poll_presence: true           # Notice people with a backlog coming online.

# matrix:
#   homeserver: https://matrix.example.org
#   user_id: "@summbot:example.org"
#   password: ...
#   access_token: ...             # In place of the password.
#   invite_from: [example.org]    # User ids or servers that may invite the bot. Unset: its own server.
#   encryption: true
