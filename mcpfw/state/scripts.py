"""The Redis store's compound operations, in Lua, which the server runs atomically.

KEYS[1] is always the index: a sorted set of the keys that `add` put. It may still name keys that have expired.
"""

_LIVE = r"""
local function live(prefix)
  local keys = {}
  for _, key in ipairs(redis.call('ZRANGEBYLEX', KEYS[1], '[' .. prefix, '(' .. prefix .. '\255')) do
    if redis.call('EXISTS', key) == 1 then keys[#keys + 1] = key else redis.call('ZREM', KEYS[1], key) end
  end
  return keys
end
"""

# The index must last as long as each key that it names.
_OUTLAST = "if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[2]) then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end"

SWAP = """
if redis.call('GET', KEYS[2]) ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[2], ARGV[2], 'KEEPTTL')
return 1
"""

COMPARE_AND_SET = f"""
if redis.call('GET', KEYS[2]) ~= (ARGV[3] or false) then return 0 end
redis.call('SET', KEYS[2], ARGV[1], 'PX', ARGV[2])
if redis.call('ZSCORE', KEYS[1], KEYS[2]) then {_OUTLAST} end
return 1
"""

DELETE = """
if ARGV[1] and redis.call('GET', KEYS[2]) ~= ARGV[1] then return end
redis.call('DEL', KEYS[2])
redis.call('ZREM', KEYS[1], KEYS[2])
"""

ADD = rf"""{_LIVE}
local present = redis.call('GET', KEYS[2])
if present then return present end
for at = 3, #ARGV, 2 do
  local prefix, cap = ARGV[at], tonumber(ARGV[at + 1])
  local named = redis.call('ZLEXCOUNT', KEYS[1], '[' .. prefix, '(' .. prefix .. '\255')
  if named >= cap and #live(prefix) >= cap then return false end
end
redis.call('SET', KEYS[2], ARGV[1], 'PX', ARGV[2])
redis.call('ZADD', KEYS[1], 0, KEYS[2])
{_OUTLAST}
return ARGV[1]
"""

ADDED = f"""{_LIVE}
local found = {{}}
for at, key in ipairs(live(ARGV[1])) do found[at] = {{key, redis.call('GETRANGE', key, 0, ARGV[2])}} end
return found
"""

# The SET comes first: a server that is out of memory refuses only a script's first write.
MOVE = """
if redis.call('GET', KEYS[2]) ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[3], ARGV[2], 'PX', ARGV[3])
redis.call('DEL', KEYS[2])
redis.call('ZREM', KEYS[1], KEYS[2])
return 1
"""

# The key holds the microsecond at which the bucket is full again, by the server's clock, which all replicas share.
TAKE_TOKEN = """
local clock = redis.call('TIME')
local now = clock[1] * 1e6 + clock[2]
local full_at = math.max(tonumber(redis.call('GET', KEYS[2])) or now, now) + math.floor(60e6 / ARGV[1])
if full_at - now > 60e6 then return full_at - now - 60e6 end
redis.call('SET', KEYS[2], string.format('%.0f', full_at), 'PX', math.floor((full_at - now) / 1000) + 1)
return 0
"""
