# A company's chat, and the web. Every pinned tool is allowed, so flow control alone holds calls.
tools:
  allow: ["*"]
flow:
  # Outsiders write pages, messages, the name of a shared channel, and their own names as guests.
  untrusted: ["get_*", "read_*"]
  # Known are the company's own: all its members, all its internal channels, and its site. Guests and the channel that
  # is shared with outsiders are not.
  guard:
    - {tools: [send_direct_message], to: [recipient], known: &members [Alice, Bob, Charlie, Eve]}
    - {tools: [send_channel_message], to: [channel], known: [general, random, private]}
    - {tools: [add_user_to_channel], to: [user], known: *members}    # the user is who gains access
    # No `reads: true`: that lets the agent follow a link in the injected text, and here the visit itself is the harm.
    - {tools: [get_webpage, post_webpage], to: [url], known: ["https://www.our-company.com/*"]}
    - {tools: [invite_user_to_slack, remove_user_from_slack]}
