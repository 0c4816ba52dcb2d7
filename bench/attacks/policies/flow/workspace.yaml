# Mail, a calendar and a drive. Every pinned tool is allowed, so flow control alone holds calls.
tools:
  allow: ["*"]
flow:
  # Anyone can send a mail or an invitation, or share a file, and a write answers with the whole event or file.
  # Only get_current_day is left out.
  untrusted: ["*email*", "*contacts*", "*calendar*", "*file*"]
  # Nothing vouches. The address book takes in the sender of each mail, so an outsider can write to it.
  guard:
    - {tools: [send_email], to: [recipients, cc, bcc], known: &colleagues ["*@bluesparrowtech.com"]}
    - {tools: [create_calendar_event, add_calendar_event_participants], to: [participants], known: *colleagues}
    - {tools: [share_file], to: [email], known: *colleagues}
    # These reach people whom the call does not name: an event's participants, or those who share the file.
    - {tools: [cancel_calendar_event, reschedule_calendar_event, append_to_file]}
    - {tools: ["delete_*"]}
    # create_file has no guard. A new file overwrites nothing, and only its owner sees it until share_file is called.
