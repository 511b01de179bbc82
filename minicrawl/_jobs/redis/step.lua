-- One step of one machine. ARGV: the keys' prefix, and the step as JSON.
-- Redis runs it alone but rolls nothing back, so nothing may fail after the first write.
local prefix, step = ARGV[1], cjson.decode(ARGV[2])
local me = step.member
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local LANE = 1e14  -- Ids sort as text: the lane first, then the order of arrival or its reverse.
local GRACE = 3000  -- After a silence, as when the server was down, machines get time to return.

local function call(command, key, ...) return redis.call(command, prefix .. key, ...) end
local function count(field, by) return call('HINCRBY', 'job', field, by) end

if call('HGET', 'job', 'id') ~= step.job then return '{"deleted": true}' end

-- Hosts. Each is read once, and written back with its place among the ready or the sleeping.

local hosts, changed = {}, {}

local function host(name)
  if not hosts[name] then
    local packed = call('HGET', 'hosts', name)
    hosts[name] = packed and cmsgpack.unpack(packed)
      or {lent = 0, ready_at = 0, lend_at = 0, concurrency = 1, delay = 0, min_delay = 0}
  end
  changed[name] = true
  return hosts[name]
end

local function save_hosts()
  for name in pairs(changed) do
    local h, first = hosts[name], call('ZRANGE', 'queue:' .. name, 0, 0, 'WITHSCORES')
    local wakes_at = math.max(h.ready_at, h.lend_at)
    call('HSET', 'hosts', name, cmsgpack.pack(h))
    call('ZREM', 'ready', name)
    call('ZREM', 'sleeping', name)
    if first[1] and h.lent < (h.min_delay > 0 and 1 or h.concurrency) then
      if wakes_at > now then
        call('ZADD', 'sleeping', wakes_at, name)
      else  -- The highest priority goes first, and then the least busy.
        call('ZADD', 'ready', first[2] + h.lent / 1e6, name)
      end
    end
  end
  changed = {}
end

-- Requests and loans. A row is "priority host request".

local function read_row(id) return string.match(call('HGET', 'requests', id), '(%S+) (%S*) (.*)') end

local function enqueue(id, priority, name)
  call('ZADD', 'queue:' .. name, -priority, id)
  count('queued', 1)
  host(name)
end

local function free_host(member, id)
  local name = call('HGET', 'fetching:' .. member, id)
  if name then
    call('HDEL', 'fetching:' .. member, id)
    host(name).lent = host(name).lent - 1
  end
end

local function end_loan(member, id)
  free_host(member, id)
  call('SREM', 'loans:' .. member, id)
  count('lent', -1)
end

local function dismiss(member)
  for _, id in ipairs(call('SMEMBERS', 'loans:' .. member)) do
    end_loan(member, id)
    enqueue(id, read_row(id))
  end
  if call('HGET', 'job', 'start') == member then call('HDEL', 'job', 'start') end
  call('ZREM', 'members', member)
  call('ZREM', 'hungry', member)
  call('DEL', 'member:' .. member)
end

local function holds(id)
  if id == '' then return true end
  if id == 'start' then return call('HGET', 'job', 'start') == me end
  return call('SISMEMBER', 'loans:' .. me, id) == 1
end

local function announce(name, value)
  call('HSET', 'news', name, value)
  call('ZADD', 'news:order', count('news', 1), name)
end

-- The lease. A step that is sent again, as its answer was lost, gets that answer.

local last = call('HMGET', 'member:' .. me, 'step', 'answer')
if tonumber(last[1]) == step.number then return last[2] end
local answer = {loans = {}, duplicates = {}, turns = {}, news = {}, wait = 1000}
answer.lost = (tonumber(last[1]) or 0) ~= step.number - 1
local is_leaving = answer.lost or step.leave
if answer.lost then dismiss(me) else call('ZADD', 'members', now + step.lease, me) end
if now - (tonumber(call('HGET', 'job', 'stepped_at')) or now) > GRACE then
  call('HSET', 'job', 'patient_until', now + math.min(GRACE, step.lease))
end
call('HSET', 'job', 'stepped_at', now)
if now >= (tonumber(call('HGET', 'job', 'patient_until')) or 0) then
  for _, member in ipairs(call('ZRANGEBYSCORE', 'members', '-inf', now)) do dismiss(member) end
end

-- What the machine has done. Without its loan, only what the duplicate filter guards is taken.

for name, terms in pairs(step.terms) do
  local h = host(name)
  h.concurrency, h.delay, h.min_delay = terms[1], terms[2], math.max(h.min_delay, terms[3])
end

for index, new in ipairs(step.added) do
  local is_wanted = #new.seen == 0 and (not new.origin or holds(new.origin))
  for _, digest in ipairs(new.seen) do is_wanted = call('SADD', 'seen', digest) == 1 or is_wanted end
  if is_wanted then
    local serial = count('serial', 1)
    local place = new.is_start and 2 * LANE + serial or step.fifo and LANE + serial or 2 * LANE - serial
    local id = string.format('%.0f', place)
    call('HSET', 'requests', id, new.priority .. ' ' .. new.host .. ' ' .. new.text)
    local marks = new.inherits and call('GET', 'marks:' .. new.origin)
    if marks then call('SET', 'marks:' .. id, marks) end
    enqueue(id, new.priority, new.host)
    call('HDEL', 'job', 'finished')
  elseif #new.seen > 0 then
    table.insert(answer.duplicates, index - 1)
  end
end

for _, digest in ipairs(answer.lost and {} or step.seen) do call('SADD', 'seen', digest) end
for id, marks in pairs(step.marks) do
  if holds(id) then call('APPEND', 'marks:' .. id, marks) end
end
for _, item in ipairs(step.items) do
  if holds(item[1]) then call('RPUSH', 'items', item[2]) end
end
for _, id in ipairs(step.downloaded) do free_host(me, id) end
for _, id in ipairs(step.done) do
  if holds(id) then
    end_loan(me, id)
    call('HDEL', 'requests', id)
    call('DEL', 'marks:' .. id)
    count('done', 1)
  end
end
for id, reason in pairs(step.failed) do
  if holds(id) then
    end_loan(me, id)
    call('HSET', 'failed', id, reason)
  end
end
if step.start_ended and holds('start') then
  call('HSET', 'job', 'start', step.start_ended)
  if step.start_ended == 'done' then call('DEL', 'marks:start') end
end
for name, more in pairs(step.counts) do answer[name] = count(name, more) end

-- Politeness and cookies. A turn is the sole right to start a transfer to a host with a delay.

for name, milliseconds in pairs(step.sleeps) do
  local h = host(name)
  h.ready_at = math.max(h.ready_at, now + 1 + milliseconds)
  if h.turn ~= me then announce('sleep ' .. name, h.ready_at) end
end
for _, name in ipairs(step.turns_ended) do
  if host(name).turn == me then host(name).turn = nil end
end
for _, name in ipairs(is_leaving and {} or step.turns_wanted) do
  local h = host(name)
  if h.turn and h.turn ~= me and call('ZSCORE', 'members', h.turn) then
    answer.wait = math.min(answer.wait, 50)
  elseif h.ready_at > now then
    answer.wait = math.min(answer.wait, h.ready_at - now)
  else
    h.turn = me
    table.insert(answer.turns, name)
  end
end
for identity, change in pairs(step.cookies) do announce('cookie ' .. identity, change) end
for number, way in pairs(step.ways) do announce('way ' .. number, way) end
for _, name in ipairs(call('ZRANGEBYSCORE', 'news:order', '(' .. step.news, '+inf')) do
  table.insert(answer.news, {name, call('HGET', 'news', name)})
end

-- Lending. A machine gives way to a hungry one that has less to do.

if step.leave then dismiss(me) end
for _, name in ipairs(call('ZRANGEBYSCORE', 'sleeping', '-inf', now)) do host(name) end
save_hosts()
call('ZREM', 'hungry', me)
local fetching = call('HLEN', 'fetching:' .. me)
local fair_share = tonumber(call('ZRANGE', 'hungry', 0, 0, 'WITHSCORES')[2]) or math.huge
local wanted = is_leaving and 0 or step.wanted
while wanted > 0 and fetching <= fair_share do
  local name = call('ZRANGE', 'ready', 0, 0)[1]
  if not name then break end
  local h, id = host(name), call('ZPOPMIN', 'queue:' .. name)[1]
  h.lent, h.lend_at = h.lent + 1, now + math.floor(h.delay * 500)
  save_hosts()
  call('SADD', 'loans:' .. me, id)
  call('HSET', 'fetching:' .. me, id, name)
  local marks = call('GET', 'marks:' .. id) or ''
  table.insert(answer.loans, {id, select(3, read_row(id)), marks, h.min_delay})
  wanted, fetching = wanted - 1, fetching + 1
end
answer.queued, answer.lent = count('queued', 0 - #answer.loans), count('lent', #answer.loans)

if step.can_start and not is_leaving and call('HSETNX', 'job', 'start', me) == 1 then
  answer.start_marks = call('GET', 'marks:start') or ''
end
local start = call('HGET', 'job', 'start')
answer.is_over = answer.queued + answer.lent == 0 and (start == 'done' or start == 'failed')
if answer.is_over and start == 'done' and step.leave == 'finished' then
  call('HSET', 'job', 'finished', 1)
end

local first_to_wake = call('ZRANGE', 'sleeping', 0, 0, 'WITHSCORES')[2]
if first_to_wake and wanted > 0 then answer.wait = math.min(answer.wait, first_to_wake - now) end
if (answer.is_over or call('EXISTS', 'ready') == 1) and call('DEL', 'hungry') == 1 then
  redis.pcall('PUBLISH', prefix .. 'wake', me)  -- A user may lack channels; the others also poll.
end
if wanted > 0 and not answer.is_over then call('ZADD', 'hungry', fetching, me) end

answer.now, answer.news_count, answer.requests = now, count('news', 0), count('serial', 0)
local text = cjson.encode(answer)
if not is_leaving then
  call('HSET', 'member:' .. me, 'step', step.number, 'answer', text, 'about', step.about)
end
return text
