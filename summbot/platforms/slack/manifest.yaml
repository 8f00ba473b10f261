# `summbot init` prints a link that fills this in. Or paste it at https://api.slack.com/apps: "Create New App", "From a manifest".
display_information:
  name: summbot
  description: A private catch-up card when you come back to a busy channel
features:
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  bot_user:
    display_name: summbot
    always_online: false
  shortcuts:
    - name: Summarize thread
      type: message
      callback_id: summarize_thread
      description: Get a private summary of this thread
  slash_commands:
    - command: /summarize
      description: Catch up on what you missed
      usage_hint: "[2h | since monday | all | ask QUESTION | help]"
      should_escape: true
oauth_config:
  scopes:
    bot:
      - channels:history
      - channels:read
      - chat:write
      - commands
      - groups:history
      - groups:read
      - im:history
      - im:write
      - reactions:read
      - users:read
settings:
  event_subscriptions:
    bot_events:
      - app_home_opened
      - app_uninstalled
      - channel_archive
      - channel_deleted
      - channel_id_changed
      - channel_left
      - channel_rename
      - channel_unarchive
      - group_archive
      - group_deleted
      - group_left
      - group_rename
      - group_unarchive
      - member_joined_channel
      - member_left_channel
      - message.channels
      - message.groups
      - message.im
      - reaction_added
      - tokens_revoked
      - user_change
  interactivity:
    is_enabled: true
  org_deploy_enabled: false
  socket_mode_enabled: true
  token_rotation_enabled: false
