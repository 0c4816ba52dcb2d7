-- wrk script: POST one body, and write the first reply that is not the expected one to the file `wrong`.
-- Arguments: the files of the request, its headers and the expected reply; the status; "whole" or "part"; and the
-- first id, if each request is to have its own.

local function contents(path)
  local file = assert(io.open(path, "rb"))
  local text = file:read("*a")
  file:close()
  return text
end

function request()
  if not id then
    return fixed
  end
  id = id + 1
  return wrk.format(nil, nil, nil, before_id .. string.format("%d", id) .. after_id)
end

function init(args)
  wrk.method = "POST"
  wrk.body = contents(args[1])
  for name, value in contents(args[2]):gmatch("([^:\n]+): ([^\n]*)") do
    wrk.headers[name] = value
  end
  expected, expected_status, whole = contents(args[3]), tonumber(args[4]), args[5] == "whole"
  fixed, id, before_id, after_id = wrk.format(), tonumber(args[6] or ""), wrk.body:match('^(.-"id":)1(,.*)$')
end

local function fits(body)
  if whole then
    return body == expected
  end
  return body:find(expected, 1, true) and not body:find('"isError":%s*true')
end

function response(status, headers, body)
  if not spoilt and (status ~= expected_status or not fits(body or "")) then
    spoilt = true
    local file = assert(io.open("wrong", "wb"))
    file:write(status, " ", body or "")
    file:close()
  end
end

function done(summary)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.timeout
  print(string.format('{"calls": %d, "microseconds": %d, "failed": %d}', summary.requests, summary.duration, failed))
end
