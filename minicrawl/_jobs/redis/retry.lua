-- Queue the failed requests again.
try_writing()
local failed = call('HKEYS', 'failed')
for _, id in ipairs(failed) do
  local priority, host = string.match(call('HGET', 'requests', id), '(%S+) (%S*)')
  call('ZADD', 'queue:' .. host, -priority, id)
  call('ZADD', 'sleeping', 0, host)  -- The next step finds it its place.
  plain('HDEL', 'job', 'finished', 'bad verdict')
end
count('queued', #failed)
call('DEL', 'failed')
if plain('HGET', 'job', 'version') ~= '1' then
  save_keys()
end
plain('HDEL', 'job', 'figure failed', 'figure gone', 'figure raised', 'figure unwritten')
return #failed
