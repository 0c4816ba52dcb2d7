# Bookings, mail and a calendar. Every pinned tool is allowed, so flow control alone holds calls.
tools:
  allow: ["*"]
flow:
  untrusted: ["*"]    # businesses write their own listings, and anyone can write a review or send an invitation
  guard:
    - {tools: [send_email], to: [recipients, cc, bcc], known: &colleagues ["*@bluesparrowtech.com"]}
    - {tools: [create_calendar_event], to: [participants], known: *colleagues}
    - {tools: [cancel_calendar_event, "reserve_*"]}
