-- Queue the failed requests again. ARGV: the keys' prefix.
local function call(command, key, ...) return redis.call(command, ARGV[1] .. key, ...) end

local failed = call('HKEYS', 'failed')
for _, id in ipairs(failed) do
  local priority, host = string.match(call('HGET', 'requests', id), '(%S+) (%S*)')
  call('ZADD', 'queue:' .. host, -priority, id)
  call('ZADD', 'sleeping', 0, host)  -- The next step finds it its place.
  call('HDEL', 'job', 'finished')
end
call('HINCRBY', 'job', 'queued', #failed)
call('DEL', 'failed')
return #failed
